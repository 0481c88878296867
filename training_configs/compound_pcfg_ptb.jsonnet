local pcfg = import 'pcfg.libsonnet';

pcfg.compound(pcfg.paper)
