"""The only code that speaks to Postgres, Redis and Kafka."""
