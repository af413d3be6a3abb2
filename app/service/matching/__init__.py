"""Map matching. Call `app.extras.require("gps")` before importing its modules."""
