# The names to fill in. Any FITS2ZARR_* variable can be added.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fits2zarr
data:
  SOURCE: s3://SOURCE_BUCKET/night
  STORE: s3://TARGET_BUCKET/public/night.zarr
  PLAN: s3://TARGET_BUCKET/plans/night.json
  FITS2ZARR_SRC_PROFILE: source
  FITS2ZARR_DST_PROFILE: osn
  FITS2ZARR_LOG_FORMAT: json
  # From the secret fits2zarr.
  AWS_CONFIG_FILE: /aws/config
