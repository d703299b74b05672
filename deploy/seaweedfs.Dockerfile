# The engine of a StorageCluster: SeaweedFS, with mkfs.ext4 for devices and tgt for iSCSI. `make storage-image`
# puts weed in the context.
ARG BASE=debian:bookworm-slim
FROM $BASE
RUN [ -e /usr/sbin/tgtd ] || { apt-get update && apt-get install -y --no-install-recommends tgt e2fsprogs && rm -rf /var/lib/apt/lists/*; }
COPY weed /usr/bin/
ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin
