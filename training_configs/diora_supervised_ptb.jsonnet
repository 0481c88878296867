local zoo = import 'diora.libsonnet';

zoo.supervised(zoo.paper, { type: 'diora', decoding: 'local' })
