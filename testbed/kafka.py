import itertools
import subprocess
from pathlib import Path

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from testbed.daemon import Daemon, free_port

_JARS = Path(__file__).parents[1] / ".venv/kafka/*"
_serial = itertools.count()
USER, PASSWORD = "toprung", "a-password-for-tests"


class Kafka(Daemon):
    """One Apache Kafka broker in KRaft mode. `secure_address` takes TLS with SASL."""

    def __init__(self, folder, megabytes=400):
        super().__init__(folder)
        self.address, self.secure_address, control = (f"127.0.0.1:{p}" for p in (self.port, free_port(), free_port()))
        self.certificate, key = self.folder / "certificate.pem", self.folder / "key.pem"
        self._java = ["java", f"-Xmx{megabytes}m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", _JARS]
        names = "-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1"
        self._run(
            "openssl", "req", "-x509", "-nodes", "-newkey", "rsa", "-keyout", key, "-out", self.certificate, *names
        )
        (self.folder / "store.pem").write_text(key.read_text() + self.certificate.read_text())
        (self.folder / "broker.properties").write_text(f"""
            process.roles=broker,controller
            node.id=1
            log.dirs=topics
            controller.quorum.voters=1@{control}
            controller.listener.names=CONTROLLER
            listeners=PLAINTEXT://{self.address},SASL_SSL://{self.secure_address},CONTROLLER://{control}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
            ssl.keystore.type=PEM
            ssl.keystore.location=store.pem
            sasl.enabled.mechanisms=PLAIN
            listener.name.sasl_ssl.plain.sasl.jaas.config=\
                org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";
            auto.create.topics.enable=false
            offsets.topic.replication.factor=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            transaction.state.log.num.partitions=1
            offsets.topic.num.partitions=1
            group.initial.rebalance.delay.ms=0
            broker.session.timeout.ms=3000
            broker.heartbeat.interval.ms=500
            log.cleaner.dedupe.buffer.size=4000000
            log.retention.ms=-1
        """)
        self._run(*self._java, "kafka.tools.StorageTool", "format", "-t", "A" * 21 + "w", "-c", "broker.properties")
        self.settings = {"bootstrap.servers": self.address, "log_level": 0}

    def _run(self, *command):
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def command(self):
        return [*self._java, "kafka.Kafka", "broker.properties"]

    def is_ready(self):
        try:
            return AdminClient(self.settings).list_topics(timeout=0.5).brokers
        except KafkaException:
            return False

    def new_topic(self, partitions=3):
        name, admin = f"results{next(_serial)}", AdminClient(self.settings)
        admin.create_topics([NewTopic(name, partitions)])[name].result(30)
        return name

    def producer(self, **settings):
        return Producer(self.settings | {"enable.idempotence": True} | settings)
