local zoo = import 'diora.libsonnet';

zoo.diora(zoo.small)
