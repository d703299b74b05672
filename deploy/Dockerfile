# The one image of both charts. `make images` builds the context: static binaries, restic and CA roots.
FROM scratch
COPY ca-certificates.crt /etc/ssl/certs/
COPY berth-hub berth-agent berth-mover berth-storage berth-git berth-ssh-* /
COPY root/ /
USER 65532:65532
CMD ["/berth-hub"]
