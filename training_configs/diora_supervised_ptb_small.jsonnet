local zoo = import 'diora.libsonnet';

zoo.supervised(zoo.small, { type: 'diora', decoding: 'local' })
