-- Inputs with which a fuzzer has found a fault. Each run starts from them.
return {}
