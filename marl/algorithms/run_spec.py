from marl.run_spec import RunSpec as RunSpec
