# The model server, with its models inside. It runs offline, on a read-only file system.
# Python 3.14, since ONNX Runtime has no build for 3.15 yet.
FROM python:3.14-slim

ENV HF_HOME=/models PIP_NO_CACHE_DIR=1 PYTHONDONTWRITEBYTECODE=1
COPY pyproject.toml README.md LICENSE /project/
COPY src /project/src
RUN pip install "/project[serve]" && rm -r /project
RUN seguard prepare && chmod -R a+rX /models

ENV HF_HUB_OFFLINE=1
USER nobody
EXPOSE 8080
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]
CMD ["seguard", "serve", "--host", "0.0.0.0"]
