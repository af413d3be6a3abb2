"""The peer for HTTP: a FastAPI endpoint that does one Redis GET, served with the same options as ours."""

import sys

import redis.asyncio
import uvicorn
from fastapi import FastAPI, Response

app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
client = redis.asyncio.Redis.from_url(sys.argv[2], max_connections=256)


@app.get("/v1/trips/{trip_id}/prediction")
async def get(trip_id: str) -> Response:
    return Response(await client.get(f"peer:{trip_id}"), media_type="application/json")


uvicorn.run(app, port=int(sys.argv[1]), access_log=False, log_level="warning", proxy_headers=False, server_header=False)
