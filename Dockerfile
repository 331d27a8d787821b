# This image has not been built or run yet; see docs/scaling.md.
FROM python:3.15-slim

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[scale]" \
    && useradd --create-home toprung \
    && install -d -o toprung -m 700 /data
USER toprung
# Compile now, so that a container on the same kind of processor starts at once.
RUN python -c "import toprung.engine.toprung"

ENV TOPRUNG_DATA=/data TOPRUNG_HOST=0.0.0.0
VOLUME /data
EXPOSE 8400
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/readyz')"]
ENTRYPOINT ["toprung"]
CMD ["serve"]
