name: fits2zarr-localstack

services:
  localstack:
    # Later releases need an account token.
    image: localstack/localstack:4.14.0
    environment:
      SERVICES: s3
      DISABLE_EVENTS: "1"
    ports:
      - 127.0.0.1:4566:4566
