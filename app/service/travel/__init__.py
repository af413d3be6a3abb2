"""Travel times, their forecasts, and routes."""
