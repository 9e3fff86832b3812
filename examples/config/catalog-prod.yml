catalog:
  workers: 12
  region: eu-west
http:
  timeout: 2s
