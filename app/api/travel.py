"""travel"""

from app.api.access import router_for

router = router_for("viewer", "travel")
operator_router = router_for("operator", "travel")
