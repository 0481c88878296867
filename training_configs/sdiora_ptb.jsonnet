local zoo = import 'diora.libsonnet';

zoo.sdiora(zoo.paper)
