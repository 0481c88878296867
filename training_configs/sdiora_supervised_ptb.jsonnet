local zoo = import 'diora.libsonnet';

zoo.supervised(zoo.paper, { type: 'sdiora', beam_size: 3, parse_beam_size: 4 })
