apiVersion: 1
providers:
  - {name: selid, type: file, options: {path: /etc/grafana/dashboards}}
