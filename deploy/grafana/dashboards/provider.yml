apiVersion: 1
providers:
  - name: Basalt
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
