# The official server with this folder's configs. Mount the exported versions at /models/lgcap.
# tests/serving_ops.txt lists the ops that this version is known to have: change the two together.
FROM tensorflow/serving:2.20.0

COPY models.config batching.config /config/

USER 65534:65534
ENTRYPOINT ["tensorflow_model_server", "--port=8500", "--rest_api_port=8501", \
            "--model_config_file=/config/models.config", \
            "--enable_batching", "--batching_parameters_file=/config/batching.config"]
