FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=fleet,s3,datasets
COPY . /source
RUN python -m venv /opt/harvester \
    && /opt/harvester/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[$EXTRAS]"
# For the replay service's image. pywb is a program apart, since its licence and its pins differ.
# Its brotlipy has no wheel for some processors.
ARG PYWB=
RUN mkdir /opt/pywb && { [ -z "$PYWB" ] || { apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && python -m venv /opt/pywb \
    && /opt/pywb/bin/pip install --no-cache-dir "$PYWB"; }; }

FROM python:3.11-slim-bookworm
# Debian's, for the browser worker's image. The others do without.
ARG PACKAGES=
RUN [ -z "$PACKAGES" ] || { apt-get update \
    && apt-get install --yes --no-install-recommends $PACKAGES \
    && rm -rf /var/lib/apt/lists/*; }
COPY --from=build /opt/harvester /opt/harvester
COPY --from=build /opt/pywb /opt/pywb
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --create-home harvester \
    && install --directory --owner harvester --group harvester /data/archive /data/work
ENV PATH=/opt/harvester/bin:$PATH HARVESTER_PYWB=/opt/pywb/bin
USER 10001
WORKDIR /home/harvester
ENTRYPOINT ["harvester"]
CMD ["--help"]
