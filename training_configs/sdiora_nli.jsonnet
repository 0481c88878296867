local zoo = import 'diora.libsonnet';

zoo.sdiora_matched(zoo.paper)
