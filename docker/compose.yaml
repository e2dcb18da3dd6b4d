# A small cluster. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to keys of your choosing, then: docker compose up
name: matchlake

x-node: &node
  image: matchlake
  pull_policy: never
  platform: linux/amd64
  restart: unless-stopped
  environment:
    AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose a key for the object store}
    AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a secret for the object store}
    AWS_ENDPOINT_URL: http://store:8333
    AWS_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
    MATCHLAKE_LAKE: s3a://matchlake/lake
    SPARK_MASTER_URL: spark://master:7077
    SUBMIT_OPTIONS: --driver-memory 2g --conf spark.driver.host=scheduler

x-patience: &patience
  interval: 5s
  timeout: 5s
  retries: 24

services:
  master:
    <<: *node
    # The other services use the image that this one builds.
    build: { context: .., dockerfile: docker/Dockerfile }
    command: [spark-master, master]
    healthcheck: { <<: *patience, test: [CMD, answers, "http://localhost:8080/json/"] }
    ports: ["127.0.0.1:8080:8080"]
  worker:
    <<: *node
    command: [spark-worker, "spark://master:7077", /data/work, "2", 4g]
    deploy: { replicas: 2 }
    healthcheck: { <<: *patience, test: [CMD, answers, "http://master:8080/json/", worker-] }
    depends_on:
      master: { condition: service_healthy }
  store:
    <<: *node
    command: [object-store, /data/store, 0.0.0.0]
    # The script leaves this file once the bucket exists.
    healthcheck: { <<: *patience, test: [CMD, test, -e, /data/store/ready] }
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["store:/data"]
  scheduler:
    <<: *node
    command: [scheduler, /pipeline.toml, "900"]
    volumes: ["./pipeline.toml:/pipeline.toml:ro"]
    depends_on:
      worker: { condition: service_healthy }
      store: { condition: service_healthy }

volumes:
  store:
