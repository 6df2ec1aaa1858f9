<?xml version="1.0" encoding="UTF-8"?>
<Profile version="1.1" start="2026-03-01T10:00:00.500Z" end="2026-03-01T10:00:09.000Z">
  <SampleInfo>
    <Source id="0" host="shop1" start="2026-03-01T10:00:00.500Z" end="2026-03-01T10:00:03.000Z"/>
    <Source id="1" host="shop1" start="2026-03-01T10:00:03.000Z" end="2026-03-01T10:00:05.000Z"/>
    <Source id="2" host="shop1" start="2026-03-01T10:00:05.000Z" end="2026-03-01T10:00:09.000Z" cpusWithoutCounter="1"/>
    <Event id="0" name="cpu-clock" unit="nanoseconds">
      <Cpu id="0" source="0" pmc="0" samples="170" lost="0" throttled="0"/>
      <Cpu id="0" source="2" pmc="0" samples="270" lost="100" throttled="75"/>
      <Loss source="2" at="6" lost="100" missedWeight="1000000000"/>
      <Loss source="2" at="7" throttledNs="300000000" missedWeight="300000000"/>
    </Event>
    <Count event="0" samples="440" weight="5200000000"/>
  </SampleInfo>
  <SymbolDataList>
    <SymbolData id="s1" name="main" module="/bin/app" address="0x0" size="1">
      <SampleInfo><Count event="0" samples="440" weight="5200000000"/></SampleInfo>
      <VmaOffsetTickList>
        <VmaOffsetTick id="t1" offset="0"><Count event="0" samples="440" weight="5200000000"/></VmaOffsetTick>
      </VmaOffsetTickList>
    </SymbolData>
  </SymbolDataList>
  <ProcessList>
    <Process source="0" pid="1" name="app1">
      <SampleInfo><Count event="0" samples="170" weight="2500000000"/></SampleInfo>
      <Thread tid="1" name="app">
        <SampleInfo><Count event="0" samples="170" weight="2500000000"/></SampleInfo>
        <Module name="/bin/app">
          <SampleInfo><Count event="0" samples="170" weight="2500000000"/></SampleInfo>
          <Symbol refid="s1"><SampleInfo><Count event="0" samples="170" weight="2500000000"/></SampleInfo></Symbol>
        </Module>
        <StackList>
          <Stack frames="t1"><Count event="0" samples="170" weight="2500000000" at="0*50 1*70 2*50" atWeights="500000000 1000000000 1000000000"/></Stack>
        </StackList>
      </Thread>
    </Process>
    <Process source="2" pid="1" name="app1">
      <SampleInfo><Count event="0" samples="270" weight="2700000000"/></SampleInfo>
      <Thread tid="1" name="app">
        <SampleInfo><Count event="0" samples="270" weight="2700000000"/></SampleInfo>
        <Module name="/bin/app">
          <SampleInfo><Count event="0" samples="270" weight="2700000000"/></SampleInfo>
          <Symbol refid="s1"><SampleInfo><Count event="0" samples="270" weight="2700000000"/></SampleInfo></Symbol>
        </Module>
        <StackList>
          <Stack frames="t1"><Count event="0" samples="270" weight="2700000000" at="5*100 7*70 8*100"/></Stack>
        </StackList>
      </Thread>
    </Process>
  </ProcessList>
</Profile>
