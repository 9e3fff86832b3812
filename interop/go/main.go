// Drives the Go Nacos SDK by the line protocol of xtask/src/interop/nacos/driver.rs.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

var naming naming_client.INamingClient

func settings() vo.NacosClientParam {
	server := netip.MustParseAddrPort(os.Args[1])
	return vo.NacosClientParam{
		ServerConfigs: []constant.ServerConfig{*constant.NewServerConfig(server.Addr().String(), uint64(server.Port()))},
		ClientConfig: constant.NewClientConfig(
			constant.WithNamespaceId(os.Args[2]),
			constant.WithUsername(os.Args[3]),
			constant.WithPassword(os.Args[4]),
			// By default these are beside the program, and a list that is found there is never subscribed to.
			constant.WithCacheDir("cache"),
			constant.WithLogDir("log"),
		),
	}
}

func register(service, portText string) (bool, error) {
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return false, err
	}
	if naming, err = clients.NewNamingClient(settings()); err != nil {
		return false, err
	}
	return naming.RegisterInstance(vo.RegisterInstanceParam{
		ServiceName: service, Ip: "127.0.0.1", Port: port, Weight: 1, Enable: true, Healthy: true, Ephemeral: true,
	})
}

func find(service string) (string, error) {
	instances, err := naming.SelectInstances(vo.SelectInstancesParam{ServiceName: service, HealthyOnly: true})
	var ports []string
	for _, instance := range instances {
		ports = append(ports, strconv.FormatUint(instance.Port, 10))
	}
	return strings.Join(ports, ","), err
}

func obey(configs config_client.IConfigClient, line string) (any, error) {
	command, rest, _ := strings.Cut(line, " ")
	dataID, content, _ := strings.Cut(rest, " ")
	config := vo.ConfigParam{DataId: dataID, Group: "DEFAULT_GROUP", Content: content}
	switch command {
	case "get":
		return configs.GetConfig(config)
	case "publish":
		return configs.PublishConfig(config)
	case "remove":
		return configs.DeleteConfig(config)
	case "listen":
		config.OnChange = func(_, _, _, content string) { fmt.Println("> heard", content) }
		return true, configs.ListenConfig(config)
	case "register":
		return register(dataID, content)
	case "find":
		return find(dataID)
	}
	return nil, fmt.Errorf("unknown command %q", command)
}

func main() {
	configs, err := clients.NewConfigClient(settings())
	if err != nil {
		log.Fatal(err)
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		if answer, err := obey(configs, input.Text()); err != nil {
			fmt.Println("> error", err)
		} else {
			fmt.Println("> ok", answer)
		}
	}
}
