<?xml version="1.0" encoding="UTF-8"?>
<Profile version="1.0" start="2026-03-01T10:00:00.000Z" end="2026-03-01T10:00:10.000Z">
  <SampleInfo>
    <Source id="0" host="shop1" machineId="0a0b" bootId="0c0d" kernel="6.1.0" arch="x86_64" start="2026-03-01T10:00:00.000Z" end="2026-03-01T10:00:10.000Z" reduced="stacks">
      <Label key="role" value="web"/>
    </Source>
    <Event id="0" name="cpu-clock" frequency="100" unit="nanoseconds">
      <Cpu id="0" source="0" pmc="0" samples="70" lost="2" throttled="0"/>
      <Cpu id="1" source="0" pmc="0" samples="50" lost="0" throttled="1"/>
    </Event>
    <Event id="1" name="page-faults" period="10" unit="events">
      <Cpu id="1" source="0" pmc="1" samples="3" lost="0" throttled="0"/>
    </Event>
    <Count event="0" samples="120" weight="1200000000"/><Count event="1" cpu="1" samples="3" weight="30"/>
  </SampleInfo>
  <SymbolDataList>
    <SymbolData id="s1" name="cart&lt;int&gt;::total(a &amp;)" linkageName="_ZN4cartIiE5totalER1a" module="/opt/shop" buildId="aa01" address="0x1000" size="9" file="/src/cart.cc" line="10">
      <SampleInfo><Count event="0" samples="70" weight="700000000"/><Count event="1" cpu="1" samples="3" weight="30"/></SampleInfo>
      <Bytes>31C001F8FFCF75FAC3</Bytes>
      <LineNumberList>
        <LineNumber line="12"><Count event="0" samples="50" weight="500000000"/></LineNumber>
        <LineNumber line="13"><Count event="0" samples="20" weight="200000000"/><Count event="1" cpu="1" samples="3" weight="30"/></LineNumber>
      </LineNumberList>
      <VmaOffsetTickList>
        <VmaOffsetTick id="t1" offset="2" line="12"><Inlined name="price" file="/src/größe.h" line="4"/><Count event="0" samples="50" weight="500000000"/></VmaOffsetTick>
        <VmaOffsetTick id="t2" offset="4" line="13"><Count event="0" samples="20" weight="200000000"/><Count event="1" cpu="1" samples="3" weight="30"/></VmaOffsetTick>
      </VmaOffsetTickList>
    </SymbolData>
    <SymbolData id="s2" name="main" module="/opt/shop" buildId="aa01" address="0x1100" size="40" file="/src/main.cc" line="3">
      <SampleInfo/>
      <CallSiteList>
        <CallSite id="c1" offset="11" line="5"><Inlined name="serve" file="/src/main.cc" line="1"/></CallSite>
        <CallSite id="c2" offset="23" line="6"/>
      </CallSiteList>
    </SymbolData>
    <SymbolData id="s3" name="[unknown]" module="/opt/backup" buildId="bb02" address="0x0" size="0" resolved="false">
      <SampleInfo><Count event="0" samples="30" weight="300000000"/></SampleInfo>
      <VmaOffsetTickList>
        <VmaOffsetTick id="t3" offset="8192"><Count event="0" samples="30" weight="300000000"/></VmaOffsetTick>
      </VmaOffsetTickList>
    </SymbolData>
    <SymbolData id="s4" name="default_idle" module="[kernel]" address="0x500" size="16">
      <SampleInfo><Count event="0" samples="20" weight="200000000"/></SampleInfo>
      <VmaOffsetTickList>
        <VmaOffsetTick id="t4" offset="3"><Count event="0" samples="20" weight="200000000"/></VmaOffsetTick>
      </VmaOffsetTickList>
    </SymbolData>
  </SymbolDataList>
  <ProcessList>
    <Process source="0" pid="400" started="2026-03-01T09:00:00.250Z" name="shop" exe="/opt/shop" cgroup="/system.slice/shop.service">
      <SampleInfo><Count event="0" samples="70" weight="700000000"/><Count event="1" cpu="1" samples="3" weight="30"/></SampleInfo>
      <Thread tid="401" name="worker">
        <SampleInfo><Count event="0" samples="70" weight="700000000"/><Count event="1" cpu="1" samples="3" weight="30"/></SampleInfo>
        <Module name="/opt/shop" buildId="aa01">
          <SampleInfo><Count event="0" samples="70" weight="700000000"/><Count event="1" cpu="1" samples="3" weight="30"/></SampleInfo>
          <Symbol refid="s1"><SampleInfo><Count event="0" samples="70" weight="700000000"/><Count event="1" cpu="1" samples="3" weight="30"/></SampleInfo></Symbol>
        </Module>
        <StackList>
          <Stack frames="t1 c1"><Count event="0" samples="50" weight="500000000" at="0 3*48 9"/></Stack>
          <Stack frames="t2 c2"><Count event="0" samples="20" weight="200000000" at="1*10 8*10"/><Count event="1" cpu="1" samples="3" weight="30" at="2*3"/></Stack>
        </StackList>
      </Thread>
    </Process>
    <Process source="0" pid="500" name="backup" exe="/opt/backup" cgroup="/user.slice/session-1.scope">
      <SampleInfo><Count event="0" samples="30" weight="300000000"/></SampleInfo>
      <Thread tid="500" name="backup">
        <SampleInfo><Count event="0" samples="30" weight="300000000"/></SampleInfo>
        <Module name="/opt/backup" buildId="bb02">
          <SampleInfo><Count event="0" samples="30" weight="300000000"/></SampleInfo>
          <Symbol refid="s3"><SampleInfo><Count event="0" samples="30" weight="300000000"/></SampleInfo></Symbol>
        </Module>
        <StackList>
          <Stack frames="t3" truncated="true"><Count event="0" samples="30" weight="300000000"/></Stack>
        </StackList>
      </Thread>
    </Process>
    <Process source="0" pid="0" name="swapper">
      <SampleInfo><Count event="0" samples="20" weight="200000000"/></SampleInfo>
      <Thread tid="0" name="swapper">
        <SampleInfo><Count event="0" samples="20" weight="200000000"/></SampleInfo>
        <Module name="[kernel]">
          <SampleInfo><Count event="0" samples="20" weight="200000000"/></SampleInfo>
          <Symbol refid="s4"><SampleInfo><Count event="0" samples="20" weight="200000000"/></SampleInfo></Symbol>
        </Module>
        <StackList>
          <Stack frames="t4"><Count event="0" samples="20" weight="200000000" at="5*20"/></Stack>
        </StackList>
      </Thread>
    </Process>
  </ProcessList>
</Profile>
