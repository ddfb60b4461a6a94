mode: group
kafka:
  brokers: [kafka-0.example.com:9092, kafka-1.example.com:9092]
  topic: audit
  stateTopic: tussle-state
extraArgs: [--max-age=0]
mountSecrets: [kafka.tls]
