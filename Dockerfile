# Any Debian-based image with Python 3.11+ and its venv module will do.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY sg_unblocker sg_unblocker
RUN python3 -m venv /opt/sg-unblocker \
    && /opt/sg-unblocker/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && /opt/sg-unblocker/bin/pip uninstall --yes pip setuptools

FROM ${BASE_IMAGE}
COPY --from=build /opt/sg-unblocker /opt/sg-unblocker
RUN useradd --uid 10001 --user-group --home-dir /state --no-create-home sg-unblocker \
    && install --directory --owner 10001 --group 10001 /state
ENV PATH=/opt/sg-unblocker/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    SG_UNBLOCKER_LISTEN=0.0.0.0:8080 \
    XDG_STATE_HOME=/state
# The only place that is written to, and only by a SQLite store.
VOLUME /state
WORKDIR /state
USER 10001:10001
EXPOSE 8080
# http.client, because urllib would send this through a proxy that the environment names.
HEALTHCHECK --start-period=60s --timeout=10s CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080, timeout=5); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["sg-unblocker"]
# A dry run, until a policy file says otherwise.
CMD ["run"]
