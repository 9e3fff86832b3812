<?xml version="1.0" encoding="UTF-8"?>
<!-- The parent of the Spring programs. Set both versions with -D to build one on another release train. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>interop</groupId>
    <artifactId>parent</artifactId>
    <version>0</version>
    <relativePath>pom.xml</relativePath>
  </parent>
  <artifactId>spring</artifactId>
  <packaging>pom</packaging>

  <properties>
    <boot.version>4.2.0</boot.version>
    <cloud.version>2026.0.0</cloud.version>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.springframework.boot</groupId>
        <artifactId>spring-boot-dependencies</artifactId>
        <version>${boot.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
      <dependency>
        <groupId>org.springframework.cloud</groupId>
        <artifactId>spring-cloud-dependencies</artifactId>
        <version>${cloud.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>
</project>
