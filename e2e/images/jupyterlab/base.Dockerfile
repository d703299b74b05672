# Takes the place of the stock Python image where there is no registry. The context holds a conda
# environment, relocated to /opt/conda, with bash and JupyterLab.
ARG BASE
FROM $BASE
COPY conda /opt/conda
RUN echo 'root:x:0:0::/root:/bin/sh' >/etc/passwd \
 && printf 'root:x:0:\nusers:x:100:\n' >/etc/group \
 && mkdir -p /usr/bin && ln -sf /bin/busybox /usr/bin/env && ln -s /opt/conda/bin/bash /bin/bash
ENV PATH=/opt/conda/bin:/usr/local/bin:/usr/bin:/bin
