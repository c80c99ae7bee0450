# For a CPU:          docker build -f deploy/Dockerfile -t palletwatch .
# For an NVIDIA card: docker build -f deploy/Dockerfile --build-arg EXTRAS=serve,tensorrt -t palletwatch:nvidia .
# TensorRT's wheels bring CUDA's libraries, and the NVIDIA Container Toolkit brings the driver.
FROM python:3.14-slim
ARG EXTRAS=serve
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[${EXTRAS}]"
RUN useradd --system --uid 10001 --groups video palletwatch \
    && install -d -o palletwatch /var/lib/palletwatch /var/cache/palletwatch
USER palletwatch
ENV PALLETWATCH_CACHE=/var/cache/palletwatch NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
EXPOSE 8700
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8700/healthz', timeout=5)"]
ENTRYPOINT ["palletwatch"]
CMD ["serve", "--config", "/etc/palletwatch/site.yaml"]
