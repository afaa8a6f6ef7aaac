# docker build -t sslcore .
# docker run --rm -p 127.0.0.1:8501:8501 -e SSLCORE_PASSWORD -v sslcore:/workspace -v ~/Pictures:/data:ro sslcore
# Add --gpus all to train on an NVIDIA GPU.
FROM python:3.12-slim

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 1000 sslcore \
    && install -d -o sslcore /workspace /data

USER 1000
WORKDIR /home/sslcore
ENV SSLCORE_HOME=/workspace SSLCORE_DATA_ROOT=/data NUMBA_CACHE_DIR=/home/sslcore/.cache/numba
RUN sslcore prepare

VOLUME /workspace
EXPOSE 8501
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/_stcore/health')"]
# Docker forwards to the container's outer address, so the server refuses to start without a password.
CMD ["sslcore", "app", "--host", "0.0.0.0", "--port", "8501", "--no-browser"]
