# Flink on one machine: two task managers, each with a pool of Python workers beside it.
#   DATA=/absolute/folder docker compose -f deploy/flink/compose.yaml up --build
# DATA holds the inputs and the output. The workers see it under the same path as the driver.
name: webtext

x-flink: &flink
  image: flink:1.20-java17
  restart: unless-stopped
  environment:
    # The job manager reads a job by recursing along its graph, which needs the larger stack.
    FLINK_PROPERTIES: |
      jobmanager.rpc.address: jobmanager
      jobmanager.memory.process.size: 2g
      taskmanager.memory.process.size: 4g
      taskmanager.numberOfTaskSlots: 2
      parallelism.default: 4
      pekko.framesize: 128MiB
      env.java.opts.jobmanager: -Xss64m
      restart-strategy.type: fixed-delay
      restart-strategy.fixed-delay.attempts: 4
      restart-strategy.fixed-delay.delay: 10 s

x-workers: &workers
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  platform: linux/amd64
  restart: unless-stopped
  init: true
  user: ${OWNER:-0:0}
  entrypoint: [python, /opt/webtext/deploy/flink/worker_pool.py, "50000"]
  volumes:
    - type: bind
      source: ${DATA:?name the folder of the inputs and the output}
      target: ${DATA}

services:
  jobmanager:
    <<: *flink
    command: jobmanager
    ports:
      - 127.0.0.1:8081:8081 # whoever reaches it can run code on the cluster
  taskmanager-1:
    <<: *flink
    command: taskmanager
  taskmanager-2:
    <<: *flink
    command: taskmanager
  workers-1:
    <<: *workers
    network_mode: service:taskmanager-1
  workers-2:
    <<: *workers
    network_mode: service:taskmanager-2
