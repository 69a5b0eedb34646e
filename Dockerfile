FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY openapi_examples openapi_examples
# --build-arg EXTRAS=postgres,dask adds the client for a Dask cluster.
ARG EXTRAS=postgres
RUN python -m venv /opt/oddsmith \
    && /opt/oddsmith/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"
# These libraries ship their own test suites.
RUN cd /opt/oddsmith/lib/python3.11/site-packages \
    && find pyarrow scipy sklearn -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim
COPY --from=build /opt/oddsmith /opt/oddsmith
RUN useradd --uid 10001 --user-group --no-create-home oddsmith \
    && install --directory --owner oddsmith --group oddsmith /data
ENV PATH=/opt/oddsmith/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    ODDSMITH_DATABASE_URL=sqlite:////data/registry.db
# A number, since Kubernetes cannot tell that a name is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=4); c.request('GET', '/ready'); raise SystemExit(c.getresponse().status != 200)"]
# Requests from outside the container are not loopback, so ODDSMITH_ADMIN_KEYS must be set.
CMD ["oddsmith", "serve", "--host", "0.0.0.0"]
