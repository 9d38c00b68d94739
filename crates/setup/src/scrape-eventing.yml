scrape_configs:
  - job_name: knative-eventing
    scrape_interval: 15s
    kubernetes_sd_configs: [{role: pod, namespaces: {names: [knative-eventing]}}]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_name, __meta_kubernetes_pod_container_port_name]
        regex: (mt-broker-filter|imc-dispatcher|pingsource-mt-adapter)-.+;metrics
        action: keep
      # The adapter declares the port 9090, and listens on 9092.
      - source_labels: [__meta_kubernetes_pod_name, __address__]
        regex: pingsource-mt-adapter-.+;(.+):\d+
        target_label: __address__
        replacement: $1:9092
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
