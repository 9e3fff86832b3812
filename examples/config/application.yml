# Every application gets these, unless one of its own files says otherwise.
logging:
  level:
    root: info
http:
  timeout: 5s
