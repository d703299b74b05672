# code-server, at the root of its port.
ARG CODESERVER_VERSION
ARG BASE=codercom/code-server:$CODESERVER_VERSION
FROM $BASE
COPY start /usr/local/bin/start-codeserver
ENV HOME=/home/coder SHELL=/bin/bash
WORKDIR /home/coder
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["/bin/sh", "/usr/local/bin/start-codeserver"]
