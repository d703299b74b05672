# Takes the place of the stock code-server image where there is no registry. The context holds a conda
# environment, relocated to /opt/conda, with bash and code-server.
ARG BASE
FROM $BASE
COPY conda /opt/conda
# conda-forge's launcher would keep extensions in /opt/conda, where the user cannot write.
RUN printf 'root:x:0:0::/root:/bin/sh\ncoder:x:1000:1000::/home/coder:/bin/bash\n' >/etc/passwd \
 && printf 'root:x:0:\ncoder:x:1000:\n' >/etc/group \
 && mkdir -p /home/coder /usr/bin && chown 1000:1000 /home/coder \
 && ln -sf /bin/busybox /usr/bin/env && ln -s /opt/conda/bin/bash /bin/bash \
 && printf '#!/bin/sh\nexec node /opt/conda/share/code-server/out/node/entry.js "$@"\n' >/opt/conda/bin/code-server
ENV PATH=/opt/conda/bin:/usr/local/bin:/usr/bin:/bin
