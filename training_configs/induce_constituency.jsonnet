(import 'induce.libsonnet').constituency
