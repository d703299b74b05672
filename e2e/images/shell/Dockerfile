# The smallest useful workspace: a shell, and the home directory's files over HTTP.
ARG BASE=busybox:1.37
FROM $BASE
RUN echo 'user:x:1000:100::/home/user:/bin/sh' >>/etc/passwd \
 && mkdir -p /home/user /srv/www && chown 1000:100 /home/user \
 && echo 'This is a Berth shell workspace. Its files are under home/.' >/srv/www/index.html \
 && ln -s /home/user /srv/www/home
ENV HOME=/home/user
WORKDIR /home/user
USER 1000:100
EXPOSE 8080
# As process 1, httpd would ignore SIGTERM.
CMD ["/bin/sh", "-c", "trap 'exit 0' TERM INT; httpd -f -p 8080 -h /srv/www & wait $!"]
