local pcfg = import 'pcfg.libsonnet';

pcfg.neural(pcfg.paper)
