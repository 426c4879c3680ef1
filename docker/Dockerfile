# The whole service in one container. From the repository's root:
#   docker build -f docker/Dockerfile -t unifilar .
#   docker run -p 127.0.0.1:8000:8000 -v unifilar:/data unifilar
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/unifilar \
    && /opt/unifilar/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/unifilar /opt/unifilar
RUN useradd --create-home unifilar && install -d -o unifilar /data
USER unifilar
ENV PATH=/opt/unifilar/bin:$PATH UNIFILAR_HOME=/data
VOLUME /data
EXPOSE 8000
CMD ["unifilar", "serve", "--host", "0.0.0.0"]
