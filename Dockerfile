FROM python:3.13-slim AS build
ARG EXTRAS=
WORKDIR /source
COPY . .
RUN python -m venv /opt/gantrycast \
    && /opt/gantrycast/bin/pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]"

FROM python:3.13-slim
RUN groupadd --gid 10001 gantrycast \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /data --shell /usr/sbin/nologin gantrycast \
    && install -d -o gantrycast -g gantrycast -m 0700 /data
COPY --from=build /opt/gantrycast /opt/gantrycast
ENV PATH=/opt/gantrycast/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    GANTRYCAST_HOME=/data
USER 10001:10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["gantrycast"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
