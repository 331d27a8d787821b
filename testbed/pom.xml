<!-- Names the Apache Kafka broker, so that Maven can fetch its jars. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>toprung</groupId>
  <artifactId>testbed</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.4.0</version>
    </dependency>
  </dependencies>
</project>
