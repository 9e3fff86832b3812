spring.application.name: catalog
greeting: Hello
pool:
  min: 2
  max: 8
  idle-timeout: 30s
  buffer: 64KB
