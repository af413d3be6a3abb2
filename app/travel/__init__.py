"""Travel times of segments, their forecasts, and the fastest route."""
