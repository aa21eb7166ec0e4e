# The server: web and scheduler. It has no torch.
FROM python:3.12-slim
RUN apt-get update && apt-get install -y --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN pip install --no-cache-dir /source && rm -rf /source \
    && useradd --create-home --uid 1000 paceline && install -d -o paceline -m 700 /data
USER paceline
ENV PACELINE_HOME=/data
WORKDIR /data
CMD ["gunicorn", "--bind=0.0.0.0:8000", "--workers=2", "--threads=4", "--timeout=120", "--no-control-socket", "dashboard.wsgi"]
