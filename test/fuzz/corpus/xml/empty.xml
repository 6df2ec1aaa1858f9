<?xml version="1.0" encoding="UTF-8"?>
<Profile version="1.0" start="2026-03-01T10:00:00.000Z" end="2026-03-01T10:00:10.000Z"><SampleInfo><Source id="0" host="shop1" machineId="0a0b" bootId="0c0d" kernel="6.1.0" arch="x86_64" start="2026-03-01T10:00:00.000Z" end="2026-03-01T10:00:10.000Z" reduced="stacks"><Label key="role" value="web"/></Source></SampleInfo><SymbolDataList/><ProcessList/>
</Profile>
