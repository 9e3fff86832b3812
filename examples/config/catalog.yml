catalog:
  workers: 4
  greeting: Hello from ${catalog.region}
  region: local
