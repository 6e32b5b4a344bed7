# A tag such as v0.1.0 gets a draft release with static binaries, wheels and images for `docker load`.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: docker build -f deploy/image/Dockerfile -t fits2zarr .
      - name: Convert the samples
        run: |
          mkdir -m 777 out
          run=(docker run --rm --read-only --memory 384m -v "$PWD/tests/samples:/in:ro" -v "$PWD/out:/out" fits2zarr)
          "${run[@]}" convert /in /out/samples.zarr
          "${run[@]}" verify /out/samples.zarr
      - name: Pack the image and its binary
        run: |
          mkdir dist
          docker save fits2zarr | gzip >"dist/fits2zarr-image-$(uname -m).tar.gz"
          docker cp "$(docker create fits2zarr):/fits2zarr" fits2zarr
          tar -czf "dist/fits2zarr-linux-$(uname -m).tar.gz" fits2zarr LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.runner }}
          path: dist

  wheel:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: "2_28"
          rust-toolchain: "1.95"
      - name: Convert the samples
        run: |
          pip install dist/*.whl
          fits2zarr convert tests/samples samples.zarr
          fits2zarr verify samples.zarr
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: [image, wheel]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: |
          sha256sum fits2zarr* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" ./*
        env:
          GH_TOKEN: ${{ github.token }}
