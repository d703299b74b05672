# JupyterLab with the user, port and NB_PREFIX of Kubeflow's notebook images.
ARG BASE=python:3.13-slim
FROM $BASE
ARG JUPYTERLAB_VERSION
RUN command -v jupyter-lab || pip install --no-cache-dir "jupyterlab==$JUPYTERLAB_VERSION"
RUN echo 'jovyan:x:1000:100::/home/jovyan:/bin/bash' >>/etc/passwd \
 && mkdir -p /home/jovyan && chown 1000:100 /home/jovyan
COPY start /usr/local/bin/start-jupyterlab
# Jupyter refuses runtime files that others can read, and a volume's fsGroup would make them so.
ENV HOME=/home/jovyan SHELL=/bin/bash NB_PREFIX=/ JUPYTER_RUNTIME_DIR=/tmp/jupyter-runtime
WORKDIR /home/jovyan
USER 1000:100
EXPOSE 8888
CMD ["/bin/sh", "/usr/local/bin/start-jupyterlab"]
