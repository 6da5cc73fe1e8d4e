# From the top of the checkout: docker build -f deploy/Dockerfile -t snowshed .
# Untested: the tests run without a container engine. The package that it installs is tested.
FROM debian:12-slim AS build
COPY . /snowshed
RUN /snowshed/dev package

FROM debian:12-slim
COPY --from=build /snowshed/build/release/packages/snowshed_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/snowshed_*.deb \
    && rm -rf /tmp/snowshed_*.deb /var/lib/apt/lists/* \
    && install -d -o snowshed -g snowshed -m 0700 /var/lib/snowshed
USER snowshed
ENV STATE_DIRECTORY=/var/lib/snowshed
VOLUME /var/lib/snowshed
EXPOSE 6380 9380
ENTRYPOINT ["snowshed"]
CMD ["serve", "-c", "/etc/snowshed/snowshed.toml"]
