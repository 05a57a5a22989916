PROFILE_VERSION=20150505
0-CONFIG={ mode=disabled grant_log=no reject_log=no }
3-COMMENT=the benchmark
3-CONFIG={ mode=enforcing grant_log=no reject_log=yes }
