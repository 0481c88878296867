(import 'induce.libsonnet').both
