FROM python:3.13-slim

# uv applies the pins in pyproject.toml, which pip would ignore.
RUN --mount=type=bind,target=/source pip install --no-cache-dir uv==0.14.1 \
    && uv pip install --system --no-cache --compile-bytecode --project /source "/source[dask,s3]" \
    && pip uninstall --yes uv

# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home --uid 1000 regio \
    && install -d -o regio -g regio -m 700 /data /home/regio/.cache
USER regio
WORKDIR /data
ENV REGIO_DATA=/data

EXPOSE 7340 7341
HEALTHCHECK --interval=10s --timeout=15s --start-period=2m \
    CMD ["python", "-m", "regio_server.healthcheck"]
# This refuses to start without --behind-proxy or a certificate, which is the user's choice to make.
CMD ["regio", "serve", "--host", "0.0.0.0"]
