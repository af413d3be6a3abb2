"""tracks"""

from app.api.access import router_for

router = router_for("viewer", "tracks")
operator_router = router_for("operator", "tracks")
